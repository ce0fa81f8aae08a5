"""A pretrained language model writes text through the bundles, and PyTorch checks each token.

pip install ".[models]"
python examples/models/generate_text.py "The capital of France is"
"""

import argparse

import torch
import transformers

import neuron_mlir


class NextToken(torch.nn.Module):
    """The likeliest token after the one at `last`. Attention is causal, so padding does no harm."""

    def __init__(self, model):
        super().__init__()
        self.model = model.eval()

    def forward(self, tokens, last):
        logits = self.model(tokens, use_cache=False, logits_to_keep=last).logits
        return logits.argmax(-1)


def generate(model, prompt, count, arch):
    """Each new token, and the estimated seconds that the chip takes for it."""
    tokens = torch.tensor([[*prompt, *[0] * count]])
    example = tokens, torch.tensor([0])
    program = neuron_mlir.compile(neuron_mlir.from_torch(NextToken(model), example, arch=arch))
    seconds = program.estimate().seconds  # shapes are static, so every step takes the same
    for place in range(len(prompt), len(prompt) + count):
        tokens[0, place] = token = program.run(tokens, torch.tensor([place - 1])).item()
        yield token, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The capital of France is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--tokens", type=int, default=6)
    parser.add_argument("--arch", default="trn2")
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    text = tokenizer.encode(args.prompt)
    for token, seconds in generate(model, text.copy(), args.tokens, args.arch):
        with torch.no_grad():
            wanted = model(torch.tensor([text])).logits[0, -1].argmax().item()
        if token != wanted:
            raise SystemExit(f"the bundles gave token {token}, and PyTorch {wanted}")
        print(f"{tokenizer.decode(token)!r:16} as in PyTorch, about {1e3 * seconds:.2f} ms")
        text.append(token)
    print(tokenizer.decode(text))


if __name__ == "__main__":
    main()
