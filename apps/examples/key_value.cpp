// A key-value server on calls: the key is the header, and the value is the data.
//
//   key-value serve PORT  |  key-value ADDRESS set KEY VALUE  |  key-value ADDRESS get KEY
#include <iostream>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "require.hpp"

namespace {

constexpr tern::HandlerId kSet = 0;
constexpr tern::HandlerId kGet = 1;
constexpr std::size_t kLongestValue = 1U << 20U;

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A value stays alive while a reply still reads it, or a receive still fills it.
struct Transfer {
  std::shared_ptr<std::string> value;
  std::string key{};
  tern::Caller caller{};
};

[[noreturn]] void serve(tern::Worker& worker) {
  std::map<std::string, std::shared_ptr<std::string>> values;
  std::map<std::uint64_t, Transfer> transfers;
  std::uint64_t next = 0;
  const auto track = [&](const tern::Started& started, Transfer transfer) {
    if (started.status == tern::Status::ok) {
      transfers.emplace(next++, std::move(transfer));
    }
  };
  const auto store = [&](Transfer done) {
    values[done.key] = done.value;
    std::ignore = worker.reply(done.caller, {}, {.level = tern::Level::reusable});
  };
  auto set = [&](tern::Arrival& call) {
    const Transfer transfer{std::make_shared<std::string>(text_of(call.data)), text_of(call.header),
                            call.caller};
    if (call.claim == tern::kNoClaim) {
      store(transfer);
    } else if (call.length <= kLongestValue) {
      // The reply is deferred until the value is here. A longer one is declined.
      transfer.value->resize(call.length);
      track(worker.receive_claimed(call.claim, *transfer.value,
                                   {.user = next, .never_immediate = true}),
            transfer);
    }
  };
  auto get = [&](tern::Arrival& call) {
    const auto found = values.find(text_of(call.header));
    const auto value = found != values.end() ? found->second : std::make_shared<std::string>();
    track(worker.reply(call.caller, *value, {.user = next}), {value});
  };
  worker.set_handler(kSet, set);
  worker.set_handler(kGet, get);
  std::cerr << "listening on " << to_string(worker.address()) << '\n';
  for (tern::Completion done;;) {
    if (worker.wait({&done, 1}) == 1) {
      const Transfer transfer = transfers.extract(done.user).mapped();
      if (done.kind == tern::OperationKind::receive && done.status == tern::Status::ok) {
        store(transfer);
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const bool serves = args.size() == 2 && args[0] == "serve";
  const bool sets = args.size() == 4 && args[1] == "set";
  if (!serves && !sets && (args.size() != 3 || args[1] != "get")) {
    std::cerr << "usage: key-value serve PORT | ADDRESS set KEY VALUE | ADDRESS get KEY\n";
    return 2;
  }
  std::string reply(kLongestValue, '\0');
  tern::Context context;
  tern::Worker worker(context, serves ? static_cast<std::uint16_t>(std::stoul(args[1])) : 0);
  if (serves) {
    serve(worker);
  }
  tern::Request call;
  require(worker
              .call(worker.connect(tern::Address::parse(args[0])), sets ? kSet : kGet,
                    as_bytes(std::span(args[2])), sets ? tern::Source(args[3]) : tern::Source(),
                    reply, {.request = &call, .timeout = std::chrono::seconds(5)})
              .status);
  require(worker.wait(call));
  std::cout << reply.substr(0, call.result().length) << (sets ? "" : "\n");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
