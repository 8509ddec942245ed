"""Decimals: their arithmetic against Python's, and their way through each format."""

import decimal
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

import processes
from typed_rows import TypesTest

# In the order of millrace::Rounding.
ROUNDINGS = ["ROUND_HALF_UP", "ROUND_HALF_EVEN", "ROUND_DOWN", "ROUND_UP", "ROUND_FLOOR", "ROUND_CEILING"]
OPERATIONS = ["+", "-", "*", "/", "times", "divided_by", "round", "compare", "to_double", "sum", "mean"]

# With so many digits, a result is either exact or too far from a tie for that to matter.
decimal.getcontext().prec = 400


def text_of(number):
    """As a millrace::Decimal prints it, if it can be one."""
    text = format(number.normalize() if number else Decimal(0), "f")
    whole, _, fraction = text.lstrip("-").partition(".")
    return text if len(whole.lstrip("0") + fraction) <= 38 else "refused"


def rounded(number, places, rounding="ROUND_HALF_UP"):
    return text_of(number.quantize(Decimal(1).scaleb(-places), rounding))


def mean_of(numbers):
    most_places = max(18, -sum(numbers).normalize().as_tuple().exponent)
    means = (rounded(sum(numbers) / len(numbers), places) for places in range(most_places, -1, -1))
    return next(mean for mean in means if mean != "refused")


def expected(question):
    numbers = [Decimal(text) for text in question["numbers"]]
    a, b, *_ = numbers
    how = question["places"], ROUNDINGS[question["rounding"]]
    if "refused" in map(text_of, numbers) or (b == 0 and question["operation"] in ("/", "divided_by")):
        return "refused"
    return {
        "+": lambda: text_of(a + b),
        "-": lambda: text_of(a - b),
        "*": lambda: text_of(a * b),
        "/": lambda: text_of(a / b),
        "times": lambda: rounded(a * b, *how),
        "divided_by": lambda: rounded(a / b, *how),
        "round": lambda: rounded(a, *how),
        "compare": lambda: f"{a < b} {a == b} {a > b}".lower(),
        "to_double": lambda: f"{float(a) + 0.0:.17e}",
        "sum": lambda: text_of(sum(numbers)),
        "mean": lambda: mean_of(numbers),
    }[question["operation"]]()


def random_numeral(chance):
    """Ties, long carries and the limits of 64 bits, 128 bits and 38 digits are all likely."""
    length = chance.choice([1, 1, 2, 3, 5, 18, 19, 20, 37, 38, chance.randint(1, 39)])
    digits = "".join(chance.choices(chance.choice(["0123456789", "0123456789", "9", "05", "0001"]), k=length))
    if chance.random() < 0.15:
        digits = str(2 ** chance.randint(0, 126) - chance.randint(0, 1))
    places = chance.choice([0, 1, 2, len(digits), chance.randint(-3, 39)])
    number = Decimal(chance.choice("+-") + digits).scaleb(-places)
    return format(number, chance.choice("fe"))


def random_question(chance, number):
    operation = chance.choice(OPERATIONS)
    numbers = [random_numeral(chance) for _ in range(chance.randint(2, 5) if operation in ("sum", "mean") else 2)]
    if operation == "sum":
        numbers += [str(-Decimal(each)) for each in numbers if chance.random() < 0.6]
    elif chance.random() < 0.1:
        numbers[1] = format(Decimal(numbers[0]) * chance.choice([1, -1]), ".45f")
    places = chance.choice([0, 1, 2, chance.randint(-38, 38)])
    return {"id": number, "operation": operation, "numbers": numbers, "places": places, "rounding": chance.randrange(6)}


class Decimals(TypesTest):
    def test_arithmetic_is_pythons(self):
        chance = random.Random(1)
        questions = [random_question(chance, number) for number in range(20_000 * processes.SCALE)]
        (self.scratch / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in questions))
        self.run_trial("calculate", "--input=in.jsonl")
        answers = {each["id"]: each["result"] for each in self.records()}
        for question in questions:
            self.assertEqual(answers[question["id"]], expected(question), question)
        self.assertTrue(0.05 < list(answers.values()).count("refused") / len(questions) < 0.5)

    def read(self, name, text):
        (self.scratch / name).write_text(text)
        [path] = self.convert("scalars", name, ".parquet")
        return pq.read_table(path).sort_by("id")["exact"].to_pylist()

    def test_text_is_never_read_through_a_double(self):
        long = Decimal("12345678901234567890.123456789012345678")
        as_people_write_it = "id;exact\n1;12.345.678.901.234.567.890,123456789012345678 €\n2;(0,10)\n"
        self.assertEqual(self.read("a.csv", as_people_write_it), [long, Decimal("-0.1")])
        self.assertEqual(self.read("b.csv", f"id,exact\n1,{long}\n2,{long:e}\n"), [long, long])
        as_json = f'{{"id":1,"exact":{long}}}\n{{"id":2,"exact":"{long}"}}\n{{"id":3,"exact":{long:e}}}\n'
        self.assertEqual(self.read("c.jsonl", as_json), [long] * 3)

    def test_what_is_no_decimal_is_a_bad_row(self):
        (self.scratch / "a.csv").write_text(f"id,exact\n1,0.{'3' * 39}\n2,1e38\n3,NaN\n4,inf\n5,1.5\n")
        self.convert("scalars", "a.csv", ".jsonl", "--most_failures=4")
        self.assertEqual([row["id"] for row in self.records()], [5])
        causes = [each["cause"] for each in sorted(self.records("failed"), key=lambda each: each["line"])]
        self.assertEqual(["38 digits" in cause for cause in causes], [True, True, False, False], causes)

    def test_writing_drops_no_digit(self):
        for column, value, suffixes, saying in [
            ("money", "1.005", [".csv", ".jsonl", ".parquet"], "more than the field's 2 places; call round(2)"),
            ("exact", "1e-19", [".parquet"], "give the field decimals(19)"),
            ("exact", "1e20", [".parquet"], "too large for a column of DECIMAL(38, 18)"),
        ]:
            pq.write_table(pa.table({"id": [1], column: [value]}), self.scratch / "in.parquet")
            for suffix in suffixes:
                with self.subTest(value=value, suffix=suffix):
                    flags = ["--input=in.parquet", f"--suffix={suffix}"]
                    self.run_trial("scalars", *flags, status=1, saying=[f'field "{column}"', saying])


if __name__ == "__main__":
    processes.main()
