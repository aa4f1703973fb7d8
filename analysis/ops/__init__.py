"""What the nodes of a traced request cost, and which of them could be fused."""
