from hello_jig import greet


def test_greet() -> None:
    assert greet("Ada") == "Hello, Ada!"
