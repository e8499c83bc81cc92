print("building")
raise RuntimeError("no compiler")
