"""The methods that ship with the core, and the contract that every method follows."""
