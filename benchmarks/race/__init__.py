"""Time to the same accuracy: the problems, how each library is asked to solve them, and the referee."""
