"""`doctor`: the engines, the mappings and the tools of this machine."""
