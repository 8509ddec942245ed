/** The same events and digests as in examples/nexmark/. */
public final class NexmarkEvents {
  private NexmarkEvents() {}

  public static final class Person {
    public long id;
    public String name;
    public String email;
    public String creditCard;
    public String city;
    public String state;
    public long time;
    public String padding;

    long digest() {
      return NexmarkEvents.digest(
          id, bits(name), bits(email), bits(creditCard), bits(city), bits(state), time, bits(padding));
    }
  }

  public static final class Auction {
    public long id;
    public String item;
    public String description;
    public long initialBid;
    public long reserve;
    public long time;
    public long expires;
    public long seller;
    public long category;
    public String padding;

    long digest() {
      return NexmarkEvents.digest(
          id, bits(item), bits(description), initialBid, reserve, time, expires, seller, category, bits(padding));
    }
  }

  public static final class Bid {
    public long auction;
    public long bidder;
    public long price;
    public long time;
    public String padding;

    long digest() {
      return mix(fold(fold(fold(fold(fold(0, auction), bidder), price), time), bits(padding)));
    }
  }

  /** Has one of the three. */
  public static final class Event {
    public Person person;
    public Auction auction;
    public Bid bid;

    long time() {
      return bid != null ? bid.time : person != null ? person.time : auction.time;
    }

    long digest() {
      return bid != null ? bid.digest() : person != null ? person.digest() : auction.digest();
    }
  }

  static final long EVENTS_PER_BLOCK = 100_000;
  static final long LONGEST_AUCTION = 333;

  private static final long GOLDEN = 0x9e3779b97f4a7c15L;
  private static final int CHOICES = 4096;
  private static final String[] FIRST_NAMES = "Ada Boris Chen Dolores Emeka Farah Gus Hana Ivan Joy".split(" ");
  private static final String[] LAST_NAMES = "Abara Berg Costa Dunn Eze Fischer Gill Horvat Ito Jensen".split(" ");
  private static final String[] CITIES =
      "Phoenix,Los Angeles,San Francisco,Boise,Portland,Bend,Redmond,Seattle,Kent,Cheyenne".split(",");
  private static final String[] STATES = "AZ CA ID OR WA WY".split(" ");
  private static final int[] PRICES = new int[CHOICES];
  private static final String LETTERS;

  static {
    final StringBuilder letters = new StringBuilder();
    for (int i = 0; i < CHOICES + 1024; i++) {
      letters.append((char) ('a' + Long.remainderUnsigned(mix(i), 26)));
    }
    LETTERS = letters.toString();
    for (int i = 0; i < CHOICES; i++) {
      PRICES[i] = (int) Math.round(100 * Math.pow(10, 6.0 * i / CHOICES));
    }
  }

  static long timeOf(long event) {
    return 1_436_918_400_000L + event / 10;
  }

  static long mix(long bits) {
    bits = (bits ^ (bits >>> 30)) * 0xbf58476d1ce4e5b9L;
    bits = (bits ^ (bits >>> 27)) * 0x94d049bb133111ebL;
    return bits ^ (bits >>> 31);
  }

  static long bits(String text) {
    return ((long) text.length() << 16) + (text.charAt(0) << 8) + text.charAt(text.length() - 1);
  }

  private static long fold(long state, long field) {
    return (state + field) * GOLDEN;
  }

  static long digest(long... fields) {
    long state = 0;
    for (long field : fields) {
      state = fold(state, field);
    }
    return mix(state);
  }

  static void report(long events, long nanoseconds, long results, long checksum) {
    System.out.printf("events_per_second=%.0f results=%d checksum=%016x%n", events * 1e9 / nanoseconds, results, checksum);
  }

  /** Fills the same objects again for each event. */
  static final class Generator {
    private final Event event = new Event();
    private final Person person = new Person();
    private final Auction auction = new Auction();
    private final Bid bid = new Bid();
    private long state;
    private long unused;
    private int drawn;

    Event generate(long number) {
      state = number * 8 * GOLDEN;
      drawn = 0;
      final long offset = number % 50;
      final long newestPerson = number / 50;
      final long newestAuction = newestPerson * 3 + Math.min(offset - 1, 2);
      event.person = offset == 0 ? person(newestPerson, timeOf(number)) : null;
      event.auction = offset > 0 && offset <= 3 ? auction(newestAuction, newestPerson, timeOf(number)) : null;
      event.bid = offset > 3 ? bid(newestAuction, newestPerson, timeOf(number)) : null;
      return event;
    }

    private Person person(long id, long time) {
      person.id = 1000 + id;
      person.name = FIRST_NAMES[below(10)] + ' ' + LAST_NAMES[below(10)];
      person.email = text(17);
      person.creditCard = text(19);
      person.city = CITIES[below(10)];
      person.state = STATES[below(6)];
      person.time = time;
      person.padding = padding(200 - 54 - person.name.length() - person.city.length());
      return person;
    }

    private Auction auction(long id, long newestPerson, long time) {
      auction.id = 1000 + id;
      auction.item = text(3 + below(17));
      auction.description = text(3 + below(97));
      auction.initialBid = PRICES[below(CHOICES)];
      auction.reserve = auction.initialBid + PRICES[below(CHOICES)];
      auction.time = time;
      auction.expires = time + 1 + below(LONGEST_AUCTION);
      auction.seller = recent(newestPerson, 1000, 4, 0);
      auction.category = 10 + below(5);
      auction.padding = padding(500 - 56 - auction.item.length() - auction.description.length());
      return auction;
    }

    private Bid bid(long newestAuction, long newestPerson, long time) {
      bid.auction = recent(newestAuction, 101, 2, 0);
      bid.bidder = recent(newestPerson, 1000, 4, 1);
      bid.price = PRICES[below(CHOICES)];
      bid.time = time;
      bid.padding = padding(100 - 32);
      return bid;
    }

    private int below(long limit) {
      unused = (drawn++ & 3) == 0 ? mix(state += GOLDEN) : unused >>> 16;
      return (int) (((unused & 0xffff) * limit) >>> 16);
    }

    private long recent(long newest, long most, long hotRatio, long pastHot) {
      final long isHot = Math.min(below(hotRatio), 1);
      final long active = Math.min(newest + 1, most);
      final long any = newest + 1 - active + below(active + 10);
      return 1000 + any + isHot * (newest / 100 * 100 + pastHot - any);
    }

    private String text(int size) {
      final int start = below(CHOICES);
      return LETTERS.substring(start, start + size);
    }

    private String padding(int needed) {
      return text(needed - needed / 5 + below(2 * (needed / 5)));
    }
  }
}
