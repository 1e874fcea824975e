"""How a node is cut into slots. No Django."""
