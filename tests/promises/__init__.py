"""What a release stored and documented keeps working. These tests import nothing of the product, which may move."""
