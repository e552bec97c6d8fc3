"""A handler whose time goes into its imports."""

import argparse
import json
import logging
import sqlite3
import sys

if __name__ == "__main__":
    document = json.load(sys.stdin)
    assert document and argparse and logging and sqlite3
