#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "api/two_workers.hpp"
#include "support/text_file.hpp"

namespace tern::test {
namespace {

using testing::HasSubstr;

Config load_text(std::string_view text) {
  Config config;
  config.load(TextFile(text).path());
  return config;
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~ScopedVariable() { unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
};

TEST(ConfigFile, ReadsTheSameWithCrlfAndAByteOrderMark) {
  for (const auto& [start, end] : {std::pair{"", "\n"}, {"\xef\xbb\xbf", "\r\n"}}) {
    const Config config = load_text(
        fmt::format("{0}link = ['udp:a', 'udp:b'] # rails{1}mode = 'inline'{1}max_peers = 1_000{1}"
                    "eager_budget = '2G'{1}peer_timeout = '1500ms'{1}faults = 'dup=0.5'{1}",
                    start, end));
    EXPECT_EQ(config.link, "udp:a;udp:b");
    EXPECT_EQ(config.mode, Mode::inlined);
    EXPECT_EQ(config.settings.max_peers, 1000U);
    EXPECT_EQ(config.settings.eager_budget, 2ULL << 30U);
    EXPECT_EQ(config.settings.peer_timeout, 1500ms);
    EXPECT_EQ(config.faults.duplicate, 0.5);
    EXPECT_EQ(load_text(start).link, Config().link);
  }
}

TEST(ConfigFile, AMistakeIsNamedWithItsLine) {
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"peer_timout = '2s'", "did you mean peer_timeout?"},
           {"Max-Peers = 2", "did you mean max_peers?"},
           {"peer_timeout = 2", "with a unit"},
           {"peer_timeout = 2s", "peer_timeout = \"2s\""},
           {"max_peers = -1", "from 1 to 1M, not \"-1\""},
           {"max_peers = 1.5", "a whole number"},
           {"mode = 'fast'", "automatic, dedicated or inline"},
           {"engine_lcore = 'last'", "an lcore's number"},
           {"faults = 'lsos=0.1'", "did you mean loss?"},
           {"link = []", "text in quotes"},
           {"[settings]", "no tables"},
           {"engines = 2", "engines"}}) {
    const TextFile file("engines = 1\n\n" + line);
    const std::string error = error_from([&] { Config().load(file.path()); });
    EXPECT_TRUE(error.starts_with(file.path() + ":3: ")) << error;
    EXPECT_THAT(error, HasSubstr(message));
  }
}

TEST(ConfigVariables, FillInWhatAProgramLeftAlone) {
  const ScopedVariable peers("TERN_MAX_PEERS", "7");
  const ScopedVariable of_another_program("TERN_NODE", "3");
  const ScopedVariable injects("TERN_MAX_INJECTS", "8");
  const Context context({.settings = {.max_injects = 9}});
  EXPECT_EQ(context.settings().max_peers, 7U);
  EXPECT_EQ(context.settings().max_injects, 9U);
  EXPECT_EQ(Context({.reads_environment = false}).settings().max_peers, Settings().max_peers);
}

TEST(ConfigVariables, AMistakeIsNamed) {
  for (const auto& [name, message] :
       {std::pair{"TERN_PEER_TIMOUT", "did you mean TERN_PEER_TIMEOUT?"},
        {"TERN_PEER_TIMEOUT", "TERN_PEER_TIMEOUT: setting peer_timeout must be"}}) {
    const ScopedVariable variable(name, "2");
    EXPECT_THAT(error_from([] { Config().load(); }), HasSubstr(message));
  }
}

TEST(ConfigTable, EveryValueThatItShowsCanBeSetAgain) {
  Config config{.engine_lcore = 3, .faults = {.loss = 0.25, .seed = 9}};
  Config copy;
  for (const Config::Entry& entry : config.describe()) {
    copy.set(entry.key, entry.value);
  }
  EXPECT_EQ(copy.engine_lcore, 3U);
  EXPECT_EQ(copy.faults.seed, 9U);
  config.secret = Secret(pattern(32, 1));
  const std::vector<Config::Entry> entries = config.describe();
  EXPECT_EQ(std::ranges::find(entries, "key_file", &Config::Entry::key)->value, "given");
}

TEST(ConfigTable, IsTheReferencePagesTable) {
  std::string table = "| Key | Default | Range | Meaning |\n|---|---|---|---|\n";
  for (const Config::Entry& entry : Config().describe()) {
    table += fmt::format("| `{}` | {} | {} | {} |\n", entry.key, entry.value, entry.range,
                         entry.meaning);
  }
  std::stringstream page;
  page << std::ifstream(TERN_SOURCE "/docs/configuration.md").rdbuf();
  EXPECT_TRUE(page.str().contains(table + "\n")) << "it should be:\n" << table;
}

}  // namespace
}  // namespace tern::test
