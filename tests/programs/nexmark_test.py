"""Checks each Nexmark query against a plain sequential one, on events from a generator of its own. Usage: PROGRAM"""

import subprocess
import sys
import tempfile
import unittest
from collections import Counter, defaultdict, namedtuple
from itertools import product

PROGRAM = sys.argv.pop(1)
EVENTS = 234_567
FIRST_PREPARED = 100_000
EVENTS_PER_CYCLE = 20_000
MASK = 2**64 - 1
GOLDEN = 0x9E3779B97F4A7C15

Person = namedtuple("Person", "id name email card city state time padding")
Auction = namedtuple("Auction", "id item description initial reserve time expires seller category padding")
Bid = namedtuple("Bid", "auction bidder price time padding")


def mix(bits):
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def digest(fields):
    state = 0
    for field in fields:
        bits = (len(field) << 16) + (ord(field[0]) << 8) + ord(field[-1]) if isinstance(field, str) else field
        state = (state + bits) * GOLDEN & MASK
    return mix(state)


LETTERS = "".join(chr(ord("a") + mix(i) % 26) for i in range(5120))
FIRST_NAMES = ["Ada", "Boris", "Chen", "Dolores", "Emeka", "Farah", "Gus", "Hana", "Ivan", "Joy"]
LAST_NAMES = ["Abara", "Berg", "Costa", "Dunn", "Eze", "Fischer", "Gill", "Horvat", "Ito", "Jensen"]
CITIES = [
    "Phoenix",
    "Los Angeles",
    "San Francisco",
    "Boise",
    "Portland",
    "Bend",
    "Redmond",
    "Seattle",
    "Kent",
    "Cheyenne",
]


def generate(number):
    hashes = (mix((number * 8 + count) * GOLDEN & MASK) for count in range(1, 9))
    draws = (bits >> shift & 0xFFFF for bits in hashes for shift in (0, 16, 32, 48))

    def below(limit):
        return next(draws) * limit >> 16

    def text(size):
        start = below(4096)
        return LETTERS[start : start + size]

    def padding(needed):
        return text(needed - needed // 5 + below(needed // 5 * 2))

    def price():
        return round(100 * 10 ** (6 * below(4096) / 4096))

    def pick(newest, most, hot_ratio, past_hot):
        is_hot = below(hot_ratio) > 0
        oldest = max(newest + 1 - most, 0)
        cold = oldest + below(newest + 1 - oldest + 10)
        return 1000 + (newest // 100 * 100 + past_hot if is_hot else cold)

    epoch, offset = divmod(number, 50)
    time = 1_436_918_400_000 + number // 10
    if offset == 0:
        name, email, card = f"{FIRST_NAMES[below(10)]} {LAST_NAMES[below(10)]}", text(17), text(19)
        city, home = CITIES[below(10)], ["AZ", "CA", "ID", "OR", "WA", "WY"][below(6)]
        return Person(1000 + epoch, name, email, card, city, home, time, padding(146 - len(name + city)))
    if offset <= 3:
        item, description, initial = text(3 + below(17)), text(3 + below(97)), price()
        terms = initial + price(), time, time + 1 + below(333), pick(epoch, 1000, 4, 0), 10 + below(5)
        return Auction(
            999 + 3 * epoch + offset, item, description, initial, *terms, padding(444 - len(item + description))
        )
    return Bid(pick(3 * epoch + 2, 101, 2, 0), pick(epoch, 1000, 4, 1), price(), time, padding(68))


def shifted(event, events):
    """The same event, as it would be that many events later."""
    people, auctions, time = events // 50, events // 50 * 3, events // 10
    shifts = {
        Person: {"id": people, "time": time},
        Auction: {"id": auctions, "seller": people, "time": time, "expires": time},
        Bid: {"auction": auctions, "bidder": people, "time": time},
    }
    return event._replace(**{field: getattr(event, field) + by for field, by in shifts[type(event)].items()})


class Stream:
    def __init__(self, flags, events):
        self.flags = flags
        self.all = events
        self.people = {event.id: event for event in events if isinstance(event, Person)}
        self.auctions = [event for event in events if isinstance(event, Auction)]
        self.bids = [event for event in events if isinstance(event, Bid)]


def replayed(events):
    for number in range(len(events)):
        prepared = FIRST_PREPARED + number % EVENTS_PER_CYCLE
        yield shifted(events[prepared], number - prepared)


GENERATED = [generate(number) for number in range(EVENTS)]
STREAMS = [Stream([], GENERATED), Stream(["--replay"], list(replayed(GENERATED)))]


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def sliding_ends(time):
    return [time // 5000 * 5000 + 5000, time // 5000 * 5000 + 10_000]


def mean(prices):
    return (2 * sum(prices) + len(prices)) // (2 * len(prices))


def winners(stream):
    bids = grouped((bid.auction, bid) for bid in stream.bids)
    for auction in stream.auctions:
        if valid := [bid for bid in bids[auction.id] if bid.price >= auction.reserve and bid.time < auction.expires]:
            yield auction, min(valid, key=lambda bid: (-bid.price, bid.time))


def local_items(stream):
    for auction in stream.auctions:
        seller = stream.people.get(auction.seller)
        if auction.category == 10 and seller and seller.state in ("OR", "ID", "CA"):
            yield seller.name, seller.city, seller.state, auction.id


def price_by_category(stream):
    prices = grouped(
        ((lot.category, end), bid.price) for lot, bid in winners(stream) for end in sliding_ends(lot.expires - 1)
    )
    return [(category, mean(each), end) for (category, end), each in prices.items()]


def hot_items(stream):
    for end, auctions in grouped((end, bid.auction) for bid in stream.bids for end in sliding_ends(bid.time)).items():
        counts = Counter(auctions)
        most = max(counts.values())
        yield from ((auction, count, end) for auction, count in counts.items() if count == most)


def price_by_seller(stream):
    for seller, sales in grouped((lot.seller, (bid.time, bid.price)) for lot, bid in winners(stream)).items():
        yield seller, mean([price for _, price in sorted(sales)[-10:]])


def highest_bids(stream):
    for bids in grouped((bid.time // 10_000, bid) for bid in stream.bids).values():
        top = max(bid.price for bid in bids)
        yield from (bid for bid in bids if bid.price == top)


def new_sellers(stream):
    for auction in stream.auctions:
        seller = stream.people.get(auction.seller)
        if seller and seller.time // 10_000 == auction.time // 10_000:
            yield seller.id, seller.name, auction.reserve


def user_sessions(stream):
    for bidder, times in grouped((bid.bidder, bid.time) for bid in stream.bids).items():
        count = 0
        for time, following in zip(times, [*times[1:], MASK], strict=True):
            count += 1
            if following >= time + 10_000:
                yield bidder, count, time + 10_000
                count = 0


QUERIES = {
    "source": lambda stream: (event for event in stream.all if event.time % 1024 == 0),
    0: lambda stream: stream.all,
    1: lambda stream: (bid._replace(price=bid.price * 89 // 100) for bid in stream.bids),
    2: lambda stream: ((bid.auction, bid.price) for bid in stream.bids if bid.auction % 123 == 0),
    3: local_items,
    4: price_by_category,
    5: hot_items,
    6: price_by_seller,
    7: highest_bids,
    8: new_sellers,
    11: user_sessions,
}


def outcomes(query, stream):
    with tempfile.TemporaryDirectory() as scratch:
        saving = [f"--checkpoint_dir={scratch}/checkpoints", "--checkpoint_interval=1ms"]
        for flags in [["--workers=1"], ["--workers=3", *saving], ["--memory_limit=16MB", f"--temp_location={scratch}"]]:
            command = [PROGRAM, f"--query={query}", f"--events={EVENTS}", *stream.flags, *flags]
            line = subprocess.check_output(command, text=True)
            fields = dict(field.split("=") for field in line.split())
            yield int(fields["results"]), int(fields["checksum"], 16)


class Nexmark(unittest.TestCase):
    def test_queries_agree_with_sequential_ones(self):
        for stream, (query, results) in product(STREAMS, QUERIES.items()):
            with self.subTest(query=query, flags=stream.flags):
                digests = [digest(result) for result in results(stream)]
                self.assertTrue(digests)
                self.assertEqual(set(outcomes(query, stream)), {(len(digests), sum(digests) & MASK)})

    def test_panes_by_the_clock_add_up_to_each_bidders_total(self):
        for stream in STREAMS:
            totals = Counter(bid.bidder for bid in stream.bids)
            expected = sum(digest([bidder]) * count for bidder, count in totals.items())
            self.assertEqual({checksum for _, checksum in outcomes(12, stream)}, {expected & MASK})

    def test_a_query_that_is_not_there_is_named(self):
        refusal = subprocess.run([PROGRAM, "--query=9"], capture_output=True, text=True, check=False)
        self.assertEqual(refusal.returncode, 2)
        self.assertIn("--query must be", refusal.stderr)


if __name__ == "__main__":
    unittest.main()
