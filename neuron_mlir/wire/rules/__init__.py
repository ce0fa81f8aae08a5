"""The rules of every descriptor, and of the opcodes that are not a datapath's."""
