"""Passes that know nothing of our ops but the effects that xDSL reports."""

from xdsl.traits import MemoryEffectKind, get_effects


def drop_unread_stores(module):
    effects = {op: get_effects(op) or () for op in module.walk() if not op.regions}
    read = {e.value for own in effects.values() for e in own if e.kind is MemoryEffectKind.READ}
    for op, own in effects.items():
        written = [e.value for e in own if e.kind is MemoryEffectKind.WRITE]
        is_tile = [v is not None and "hbm" not in str(v.type) for v in written]
        if written and all(is_tile) and read.isdisjoint(written):
            op.parent.erase_op(op)
