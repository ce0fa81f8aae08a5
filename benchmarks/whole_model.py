"""The time and memory that distilgpt2 takes at 128 tokens: `python benchmarks/whole_model.py`.

It needs the extra `models`, and downloads the weights. Times are also given as multiples of one
eager pass of PyTorch in the same process.
"""

import resource
import time

import torch
import transformers

import neuron_mlir


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


class Logits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")

    def forward(self, tokens):
        return self.model(tokens, use_cache=False).logits


def main():
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    model, tokens = Logits().eval(), torch.randint(50_000, (1, 128))
    model(tokens)
    seconds = {}
    wanted, eager = timed(lambda: model(tokens))
    module, seconds["import"] = timed(lambda: neuron_mlir.from_torch(model, (tokens,), arch="trn2"))
    program, seconds["compile"] = timed(lambda: neuron_mlir.compile(module))
    logits, seconds["run, with checks"] = timed(lambda: program.run(tokens))
    seconds["in all"] = sum(seconds.values())
    for step, taken in seconds.items():
        print(f"{step:18}{taken:6.1f} s {taken / eager:6.0f} x PyTorch's time")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")
    print(f"largest error {(logits - wanted).abs().max() / wanted.abs().max():.0e} of the range")
    print(f"estimated at {1e3 * program.estimate().seconds:.2f} ms on trn2")


if __name__ == "__main__":
    main()
