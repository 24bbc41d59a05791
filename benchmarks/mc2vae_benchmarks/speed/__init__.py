"""Time every feature beside a peer: cases -> measuring, in a child process -> runner."""
