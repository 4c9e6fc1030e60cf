name: empty
_target_: known.Empty
