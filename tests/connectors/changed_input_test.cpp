// A batch job's rows change under its checkpoint.
#include <millrace/formats.h>

#include "checkpoint/batch_restart.h"

namespace millrace::test {

struct Payment {
  Number amount = 0;
};

namespace {

class ChangedRows : public BatchRestart {
 protected:
  /// The file holds a payment of 1 before the checkpoint, and of 2 after.
  void expect_change_is_noticed(const ReadRows<Payment>& rows, const std::string& before, const std::string& after) {
    const auto amounts = [&rows](Pipeline& p) {
      return p | rows | Map([](const Payment& each) { return each.amount; });
    };
    folder.write("rows", before);
    interrupt(amounts);
    edit("rows", after);
    EXPECT_EQ(sum_as_advised(amounts, "rows has changed"), 2);
  }

  std::string parquet_of(Number amount) const {
    Pipeline p;
    const auto paths =
        p | Create({Payment{amount}}) | ParquetIO::write(folder.path("made/part")).with_num_shards(1) | Collect();
    return read_file(p.run().get(paths).at(0));
  }
};

TEST_F(ChangedRows, OfCsvAreNoticed) {
  expect_change_is_noticed(CsvIO::read<Payment>(folder.path("rows")), "amount\n1\n", "amount\n2\n");
}

TEST_F(ChangedRows, OfJsonAreNoticed) {
  expect_change_is_noticed(JsonIO::read<Payment>(folder.path("rows")), "{\"amount\":1}\n", "{\"amount\":2}\n");
}

TEST_F(ChangedRows, OfParquetAreNoticed) {
  const std::string before = parquet_of(1);
  expect_change_is_noticed(ParquetIO::read<Payment>(folder.path("rows")), before, parquet_of(2));
}

}  // namespace
}  // namespace millrace::test
