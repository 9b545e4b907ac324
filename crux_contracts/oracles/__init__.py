"""The built-in oracles, one to a file. They load through entry points, as other people's do.

They import the few names of `plugin` from where those are defined, so that a gate on prompts alone does not
load all that checks need.
"""
