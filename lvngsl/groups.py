"""The names of the configuration groups. It imports nothing, so that ``--help`` starts quickly."""

COMPONENT_GROUPS = ("dataset", "split", "attack", "encoding", "rewiring", "model")
"""The configuration groups whose option is a ``Component``. With ``train`` and ``seed`` they make up a plan."""
