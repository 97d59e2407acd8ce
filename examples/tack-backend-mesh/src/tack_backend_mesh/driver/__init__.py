"""From a launch to rounds of words: bound what iterations touch, cut them into tasks, plan those, and encode that."""
