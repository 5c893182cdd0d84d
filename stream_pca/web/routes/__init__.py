"""The route handlers. Each parses a request, calls `Recognizer`, and converts the result.

Person and source names may contain any text, including `/` and `..`, so no path contains one.
Each `operation_id` is released, and each docstring is the operation's OpenAPI description.
"""
