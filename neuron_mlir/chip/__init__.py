"""The opcodes of the engines' datapaths, each whole: format, limits, rules, execution and cost.

Those that steer the engines and start transfers are in `wire`, since `machine` is built on them.
"""
