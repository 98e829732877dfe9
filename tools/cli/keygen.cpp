// fanwire keygen: a new secret for --secret-file.
#include <sys/stat.h>
#include <unistd.h>

#include "commands.hpp"
#include "link/secret.hpp"
#include "output.hpp"

namespace fanwire::cli {
namespace {

class Keygen final : public Command {
 public:
  void declare(Options& /*options*/) override {}

  Exit run(const std::filesystem::path& /*dir*/) override {
    close_new_file_to_others();
    print(link::new_secret_text() + '\n');
    return Exit::done;
  }

 private:
  // The shell has made the file of `keygen > secret` by the umask, which usually lets anyone read.
  static void close_new_file_to_others() {
    struct stat status {};
    if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_mode & S_IRWXO) == 0) {
      return;
    }
    if (status.st_size != 0 || fchmod(STDOUT_FILENO, status.st_mode & S_IRWXU) != 0) {
      report("other users can read the file that the secret goes to; use chmod 600");
    }
  }
};

}  // namespace

std::unique_ptr<Command> make_keygen() { return std::make_unique<Keygen>(); }

}  // namespace fanwire::cli
