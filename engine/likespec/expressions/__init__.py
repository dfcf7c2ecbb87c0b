"""Arithmetic as a graph: parsed safely, differentiated exactly and evaluated with NumPy."""

from likespec.expressions.derivatives import Differentiator
from likespec.expressions.evaluator import Evaluator, evaluate
from likespec.expressions.graph import Node, SizeMismatch, constant, stream, symbol, vector_symbol
from likespec.expressions.parser import RESERVED_NAMES, ExpressionError, is_text, parse, quoted
from likespec.expressions.program import Program
from likespec.expressions.rewriting import substitute, take

__all__ = [
    "RESERVED_NAMES",
    "Differentiator",
    "Evaluator",
    "ExpressionError",
    "Node",
    "Program",
    "SizeMismatch",
    "constant",
    "evaluate",
    "is_text",
    "parse",
    "quoted",
    "stream",
    "substitute",
    "symbol",
    "take",
    "vector_symbol",
]
