import unittest

from spend.cli import run


class TableTest(unittest.TestCase):
    def test_lists_each_expense(self):
        self.assertIn("2026-03-01   950.00 Rent\n", run(["expenses.txt"]))

    def test_ends_with_the_total(self):
        self.assertTrue(run(["expenses.txt"]).endswith("Total        993.70\n"))
