"""From what is asked to a verdict. Nothing here prints or asks."""
