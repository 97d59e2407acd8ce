"""The language's cases, with a module for each topic. A kernel's name says what it shows.

They are written as users write them, with no annotations. Unless a case gives a reference of its own, the right
answer is what the plain function does.
"""
