from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True)
class Expense:
    day: date
    amount: Decimal
    note: str


def parse(text):
    rows = (line.split(maxsplit=2) for line in text.splitlines() if line.strip())
    return [Expense(date.fromisoformat(day), Decimal(amount), note) for day, amount, note in rows]


def as_table(expenses):
    rows = [f"{expense.day} {expense.amount:>8} {expense.note}\n" for expense in expenses]
    return "".join(rows) + f"Total      {sum(expense.amount for expense in expenses):>8}\n"
