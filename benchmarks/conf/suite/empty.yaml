name: empty
_target_: empty.Empty
