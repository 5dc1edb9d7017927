"""The attack on subsets of columns, for leaks that the distance between whole rows misses.

`views` turns columns into values that can match, with help from `disguises`. `matching` scores one subset of views,
`search` finds the subsets that leak, and `attack` turns them into scores.
"""
