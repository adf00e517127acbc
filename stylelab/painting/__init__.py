"""Our own use of SOYO: one step each way, at several scales. Start at `painter`."""
