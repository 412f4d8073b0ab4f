"""The three ways in. Each builds a Request; none decides anything."""
