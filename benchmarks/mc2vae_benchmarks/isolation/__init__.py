"""Run work in child processes, timed and under a limit. The grid and the speed table share it."""
