-- Line editing, history and completion, by GNU Readline.
--
-- Its callback interface leaves the waiting to us, so Ctrl-C arrives as a Lua error in our code.

local complete = require "lunatile.console.completion"
local ffi = require "ffi"

ffi.cdef [[
void rl_callback_handler_install(const char *prompt, void (*handler)(char *line));
void rl_callback_handler_remove(void);
void rl_callback_read_char(void);
void rl_callback_sigcleanup(void);
void rl_free_line_state(void);
void add_history(const char *line);
int read_history(const char *path);
int write_history(const char *path);
int append_history(int count, const char *path);
int history_truncate_file(const char *path, int count);
const char *rl_readline_name, *rl_completer_word_break_characters;
char *(*rl_completion_entry_function)(const char *word, int count);
int rl_completion_suppress_append;
struct lunatile_poll { int descriptor; short events, results; };
int lunatile_poll(struct lunatile_poll *, unsigned long count, int timeout) __asm__("poll");
char *lunatile_strdup(const char *text) __asm__("strdup");
void lunatile_free(void *memory) __asm__("free");
]]

---@type any
local library = ffi.load "libreadline.so.8"

local HISTORY, KEPT_LINES, READABLE = (os.getenv "HOME" or ".") .. "/.lunatile_history", 2000, 1
local BREAKS = " \t\n\"'()[]{}<>=+-*/%^#,;~"

local words, finished, entered, latest

debug.getregistry()["lunatile.readline"] = { library, BREAKS }
library.rl_readline_name = "lunatile"
library.rl_completer_word_break_characters = BREAKS
library.rl_completion_entry_function = function(word, count)
  words = count == 0 and complete(ffi.string(word)) or words
  library.rl_completion_suppress_append = 1
  return words[count + 1] and ffi.C.lunatile_strdup(words[count + 1])
end
library.history_truncate_file(HISTORY, KEPT_LINES)
library.read_history(HISTORY)

local on_line = ffi.cast("void (*)(char *)", function(line)
  finished, entered = true, line ~= nil and ffi.string(line) or nil
  ffi.C.lunatile_free(line)
  library.rl_callback_handler_remove()
end --[[@as any]])

local function wait_for_line()
  local keyboard = ffi.new("struct lunatile_poll", 0, READABLE)
  while not finished do
    if ffi.C.lunatile_poll(keyboard, 1, -1) > 0 then
      library.rl_callback_read_char()
    end
  end
end
jit.off(wait_for_line) -- compiled code cannot be called back

---@param prompt string
---@return string? line nil at the end of input
return function(prompt)
  finished = false
  library.rl_callback_handler_install(prompt, on_line)
  local ok, failure = pcall(wait_for_line)
  if not ok then
    library.rl_free_line_state()
    library.rl_callback_sigcleanup()
    library.rl_callback_handler_remove()
    error(failure, 0)
  elseif entered and entered:find "%S" and entered ~= latest then
    latest = entered
    library.add_history(entered)
    if library.append_history(1, HISTORY) ~= 0 then
      library.write_history(HISTORY) -- appending does not create the file
    end
  end
  return entered
end
