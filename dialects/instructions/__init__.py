"""Each instruction, whole: its operands, what each chip allows of it, and its bundles.

One declaration here makes an op of `nki`, of `penguin` and of `bir`. Roles carry the names of the
`nki.isa` arguments, so that messages speak the author's language.
"""
