import argparse

from hello_jig import greet


def main() -> None:
    parser = argparse.ArgumentParser(description="Says hello")
    parser.add_argument("name")
    print(greet(parser.parse_args().name))
