"""The language's cases, with a module for each topic. A kernel's name says what it shows.

They are written as users write them, with no annotations. Unless a case gives a reference of its own, the right
answer is what the plain function does.

In a decorator, `d` is a `tack.conformance.data.Data`, which makes one trial's arguments. `agrees` and `raises`, from
`trials`, say what must come of them. The comment `# fails` marks the line that an error must name.
"""
