"""Equations 3 and 6: the best paths of a part, or of a left and a right part, through their candidates."""
