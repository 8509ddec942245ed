import java.util.stream.LongStream;

/** Replays a cycle of prepared events, as examples/nexmark/replay.h does. It fills the same objects again for each. */
final class NexmarkReplay {
  private static final int EVENTS_PER_CYCLE = 20_000;
  private static final long FIRST_PREPARED = 100_000;
  private static final NexmarkEvents.Event[] CYCLE =
      LongStream.range(FIRST_PREPARED, FIRST_PREPARED + EVENTS_PER_CYCLE)
          .mapToObj(number -> new NexmarkEvents.Generator().generate(number))
          .toArray(NexmarkEvents.Event[]::new);

  // Each kind has an event of its own, since storing a reference costs more than storing a number.
  private final NexmarkEvents.Event personEvent = new NexmarkEvents.Event();
  private final NexmarkEvents.Event auctionEvent = new NexmarkEvents.Event();
  private final NexmarkEvents.Event bidEvent = new NexmarkEvents.Event();

  private long cycleStart = -EVENTS_PER_CYCLE;
  private long personShift;
  private long auctionShift;
  private long timeShift;

  NexmarkReplay() {
    personEvent.person = new NexmarkEvents.Person();
    auctionEvent.auction = new NexmarkEvents.Auction();
    bidEvent.bid = new NexmarkEvents.Bid();
  }

  /** The numbers must never go down. */
  NexmarkEvents.Event event(long number) {
    if (number - cycleStart >= EVENTS_PER_CYCLE) {
      cycleStart = number - number % EVENTS_PER_CYCLE;
      personShift = (cycleStart - FIRST_PREPARED) / 50;
      auctionShift = 3 * personShift;
      timeShift = NexmarkEvents.timeOf(cycleStart) - NexmarkEvents.timeOf(FIRST_PREPARED);
    }
    final NexmarkEvents.Event prepared = CYCLE[(int) (number - cycleStart)];
    if (prepared.bid != null) {
      return shifted(prepared.bid);
    }
    return prepared.person != null ? shifted(prepared.person) : shifted(prepared.auction);
  }

  private NexmarkEvents.Event shifted(NexmarkEvents.Person prepared) {
    final NexmarkEvents.Person person = personEvent.person;
    person.id = prepared.id + personShift;
    person.name = prepared.name;
    person.email = prepared.email;
    person.creditCard = prepared.creditCard;
    person.city = prepared.city;
    person.state = prepared.state;
    person.time = prepared.time + timeShift;
    person.padding = prepared.padding;
    return personEvent;
  }

  private NexmarkEvents.Event shifted(NexmarkEvents.Auction prepared) {
    final NexmarkEvents.Auction auction = auctionEvent.auction;
    auction.id = prepared.id + auctionShift;
    auction.item = prepared.item;
    auction.description = prepared.description;
    auction.initialBid = prepared.initialBid;
    auction.reserve = prepared.reserve;
    auction.time = prepared.time + timeShift;
    auction.expires = prepared.expires + timeShift;
    auction.seller = prepared.seller + personShift;
    auction.category = prepared.category;
    auction.padding = prepared.padding;
    return auctionEvent;
  }

  private NexmarkEvents.Event shifted(NexmarkEvents.Bid prepared) {
    final NexmarkEvents.Bid bid = bidEvent.bid;
    bid.auction = prepared.auction + auctionShift;
    bid.bidder = prepared.bidder + personShift;
    bid.price = prepared.price;
    bid.time = prepared.time + timeShift;
    bid.padding = prepared.padding;
    return bidEvent;
  }
}
