#include "connectors/kinesis/lease_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>
#include <vector>

#include "millrace/base/error.h"

namespace millrace::kinesis {
namespace {

using aws::Json;

Json key_of(const std::string& shard) { return {{"leaseKey", {{"S", shard}}}}; }

}  // namespace

LeaseTable::Condition LeaseTable::Condition::absent() { return {"attribute_not_exists(leaseKey)", Json::object()}; }

LeaseTable::Condition LeaseTable::Condition::unchanged(const LeaseRow& row) {
  return {"leaseCounter = :counter", {{":counter", {{"N", row.counter}}}}};
}

LeaseTable::Condition LeaseTable::Condition::owned_by(const std::string& owner) {
  return {"leaseOwner = :owner", {{":owner", {{"S", owner}}}}};
}

LeaseTable::LeaseTable(std::string name, const aws::Endpoint& endpoint, const aws::Credentials& credentials)
    : name_(std::move(name)),
      client_({"DynamoDB", "dynamodb", "DynamoDB_20120810", "application/x-amz-json-1.0"}, endpoint, credentials) {}

void LeaseTable::refuse(std::string_view cause) const {
  throw FatalError(fmt::format("cannot use the lease table \"{}\": {}", name_, cause));
}

Json LeaseTable::call(std::string_view operation, Json request, const Until& until, std::string_view expected_error) {
  request["TableName"] = name_;
  try {
    return client_.call(operation, request, until).body;
  } catch (const aws::Error& error) {
    if (error.name() == expected_error) return nullptr;
    refuse(error.what());
  }
}

LeaseRow LeaseTable::parse(const Json& item) const {
  try {
    return parse_lease_row(item);
  } catch (const std::invalid_argument& error) {
    refuse(error.what());
  }
}

Timestamp LeaseTable::open(const Until& until) {
  const Json keys = Json::array({{{"AttributeName", "leaseKey"}, {"KeyType", "HASH"}}});
  for (;; until.sleep_for(std::chrono::milliseconds(200))) {
    const Json described = call("DescribeTable", {}, until, "ResourceNotFoundException");
    if (described.is_null()) {
      const Json types = Json::array({{{"AttributeName", "leaseKey"}, {"AttributeType", "S"}}});
      call("CreateTable", {{"KeySchema", keys}, {"AttributeDefinitions", types}, {"BillingMode", "PAY_PER_REQUEST"}},
           until, "ResourceInUseException");
      continue;
    }
    const Json& table = described.at("Table");
    if (table.at("KeySchema") != keys)
      refuse("its key is not leaseKey, so it is for something else; choose another application name");
    if (table.at("TableStatus") != "CREATING" && table.at("TableStatus") != "DELETING")
      return aws::from_epoch_seconds(table.at("CreationDateTime"));
  }
}

LeaseRows LeaseTable::scan(const Until& until) {
  LeaseRows rows;
  for (Json request{{"ConsistentRead", true}};;) {
    const Json page = call("Scan", request, until);
    for (const Json& item : page.at("Items")) {
      if (!is_lease(item)) continue;
      const LeaseRow row = parse(item);
      rows[row.shard.id] = row;
    }
    request["ExclusiveStartKey"] = aws::member_or(page, "LastEvaluatedKey", Json());
    if (request["ExclusiveStartKey"].empty()) return rows;
  }
}

LeaseRows LeaseTable::sample(const Until& until) {
  constexpr int kMostRows = 50;
  const Json page = call("Scan", {{"ConsistentRead", true}, {"Limit", kMostRows}}, until, "ResourceNotFoundException");
  LeaseRows rows;
  for (const Json& item : aws::member_or(page, "Items", Json::array())) {
    if (!is_lease(item)) continue;
    try {
      const LeaseRow row = parse_lease_row(item);
      rows[row.shard.id] = row;
    } catch (const std::invalid_argument&) {
      return {};
    }
  }
  return rows;
}

void LeaseTable::remove(const LeaseRow& row, const Until& until) {
  const Condition condition = Condition::unchanged(row);
  const Json request{{"TableName", name_},
                     {"Key", key_of(row.shard.id)},
                     {"ConditionExpression", condition.expression},
                     {"ExpressionAttributeValues", condition.values}};
  aws::Reply reply;
  client_.attempt("DeleteItem", request, reply, until);
}

std::optional<LeaseRow> LeaseTable::get(const std::string& shard, const Until& until) {
  const Json item =
      aws::member_or(call("GetItem", {{"Key", key_of(shard)}, {"ConsistentRead", true}}, until), "Item", Json());
  return item.empty() ? std::nullopt : std::optional(parse(item));
}

std::optional<LeaseRow> LeaseTable::change(const std::string& shard, const Json& attributes, const Condition& condition,
                                           const Until& until) {
  Json request{{"Key", key_of(shard)},
               {"ConditionExpression", condition.expression},
               {"ExpressionAttributeValues", condition.values},
               {"ReturnValues", "ALL_NEW"}};
  request["ExpressionAttributeValues"][":one"] = {{"N", "1"}};
  std::vector<std::string> set;
  std::vector<std::string> removed;
  for (const auto& [name, value] : attributes.items()) {
    request["ExpressionAttributeNames"]["#" + name] = name;
    if (value.is_null()) {
      removed.push_back("#" + name);
    } else {
      request["ExpressionAttributeValues"][":" + name] = value;
      set.push_back(fmt::format("#{0} = :{0}", name));
    }
  }
  std::string expression = "ADD leaseCounter :one";
  if (!set.empty()) expression += fmt::format(" SET {}", fmt::join(set, ", "));
  if (!removed.empty()) expression += fmt::format(" REMOVE {}", fmt::join(removed, ", "));
  request["UpdateExpression"] = expression;
  const Json changed = call("UpdateItem", std::move(request), until, "ConditionalCheckFailedException");
  return changed.is_null() ? std::nullopt : std::optional(parse(changed.at("Attributes")));
}

}  // namespace millrace::kinesis
