import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.avro.Schema;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.util.Utf8;

/**
 * Writes files of orders, or reads them as avro.cpp does. It reads as quickly as the library allows:
 * with its fast reader, one record used again, fields by position, and no conversion to String.
 *
 * <p>Usage: {@code write FOLDER CODEC FILES ROWS}, or {@code read FOLDER PASSES}, which prints each
 * pass's digest and seconds.
 */
public final class AvroPeer {
  private static final Schema ORDER =
      new Schema.Parser()
          .parse(
              """
              {"type": "record", "name": "Order", "fields": [
                {"name": "id", "type": "long"},
                {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
                {"name": "user", "type": "string"},
                {"name": "status", "type": {"type": "enum", "name": "Status", "symbols": ["NEW", "PAID", "SHIPPED"]}},
                {"name": "quantity", "type": "int"},
                {"name": "price", "type": "double"},
                {"name": "is_gift", "type": "boolean"},
                {"name": "note", "type": ["null", "string"]},
                {"name": "address", "type": {"type": "record", "name": "Address", "fields": [
                  {"name": "city", "type": "string"}, {"name": "zip", "type": "int"}]}},
                {"name": "items", "type": {"type": "array", "items": "long"}}]}
              """);
  private static final List<String> CITIES =
      List.of("Oslo", "Lima", "São Paulo", "Johannesburg", "Rio de Janeiro", "Cork", "Montréal");

  private static GenericRecord randomOrder(long id, SplittableRandom chance) {
    Schema status = ORDER.getField("status").schema();
    GenericRecord address = new GenericData.Record(ORDER.getField("address").schema());
    address.put(0, CITIES.get(chance.nextInt(CITIES.size())));
    address.put(1, chance.nextInt(100_000));
    List<Long> items = new ArrayList<>();
    for (int left = chance.nextInt(4); left > 0; left--) {
      items.add(chance.nextLong(1_000_000));
    }
    GenericRecord order = new GenericData.Record(ORDER);
    order.put(0, id);
    order.put(1, 1_767_225_600_000L + 10 * id + chance.nextInt(1000));
    order.put(2, "user-" + chance.nextInt(1_000_000));
    order.put(3, new GenericData.EnumSymbol(status, status.getEnumSymbols().get(chance.nextInt(3))));
    order.put(4, 1 + chance.nextInt(100));
    order.put(5, chance.nextInt(100_000) / 100.0);
    order.put(6, chance.nextInt(10) == 0);
    order.put(7, chance.nextInt(4) == 0 ? "Please leave it at door " + chance.nextInt(100) : null);
    order.put(8, address);
    order.put(9, items);
    return order;
  }

  private static void write(File folder, String codec, int index, long rows) {
    SplittableRandom chance = new SplittableRandom(index);
    try (var writer = new DataFileWriter<>(new GenericDatumWriter<GenericRecord>(ORDER))) {
      writer.setCodec(CodecFactory.fromString(codec)).create(ORDER, new File(folder, index + ".avro"));
      for (long row = 0; row < rows; row++) {
        writer.append(randomOrder(index * rows + row, chance));
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static long digestOf(Object text) {
    Utf8 bytes = (Utf8) text;
    return bytes.getByteLength() + bytes.getBytes()[bytes.getByteLength() - 1];
  }

  private static long digest(GenericRecord order) {
    String status = order.get(3).toString();
    GenericRecord address = (GenericRecord) order.get(8);
    long sum = (long) order.get(0) + (long) order.get(1) % 1_000_003 + (int) order.get(4);
    sum += digestOf(order.get(2)) + status.length() + status.charAt(status.length() - 1);
    sum += order.get(7) == null ? -1 : digestOf(order.get(7));
    sum += (long) ((double) order.get(5) * 100) + ((boolean) order.get(6) ? 1 : 0);
    sum += digestOf(address.get(0)) + (int) address.get(1);
    for (Object item : (List<?>) order.get(9)) {
      sum += (long) item;
    }
    return sum;
  }

  private static long read(File file) {
    GenericData data = new GenericData().setFastReaderEnabled(true);
    try (var reader = new DataFileReader<>(file, new GenericDatumReader<GenericRecord>(null, ORDER, data))) {
      long sum = 0;
      GenericRecord order = null;
      while (reader.hasNext()) {
        order = reader.next(order);
        sum += digest(order);
      }
      return sum;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] arguments) {
    File folder = new File(arguments[1]);
    if (arguments[0].equals("write")) {
      IntStream.range(0, Integer.parseInt(arguments[3]))
          .parallel()
          .forEach(index -> write(folder, arguments[2], index, Long.parseLong(arguments[4])));
      return;
    }
    for (int pass = Integer.parseInt(arguments[2]); pass > 0; pass--) {
      long start = System.nanoTime();
      long sum = Arrays.stream(folder.listFiles()).parallel().mapToLong(AvroPeer::read).sum();
      System.out.println(sum + " " + (System.nanoTime() - start) / 1e9);
    }
  }
}
