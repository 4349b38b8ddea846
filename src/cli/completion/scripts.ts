/** Each hands the words up to the cursor to `byway __complete`, and evaluates neither them nor the answer. */

const bash = String.raw`# bash completion for byway
_byway() {
  local -a words
  local answer
  # COMP_WORDS is also split at = and :. The full stop keeps an empty last word.
  IFS=$' \t' read -a words <<<"@{COMP_LINE:0:COMP_POINT}."
  local last=$((@{#words[@]} - 1))
  words[last]=@{words[last]%.}
  # What bash replaces begins after the last = or :.
  local kept=@{words[last]#-*=}
  kept=@{kept%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r answer _; do
    case $answer in
      :0) compopt -o default ;;
      :6) compopt -o nospace ;;
      :16) compopt -o dirnames ;;
      :4) ;;
      *) COMPREPLY+=("$(printf %q "@{answer#"$kept"}")") ;;
    esac
  done < <(byway __complete "@{words[@]:1}" 2>/dev/null)
}
complete -F _byway byway
`;

const zsh = String.raw`#compdef byway
_byway() {
  local -a lines candidates
  lines=("@{(@f)$(byway __complete "@{(@Q)words[2,CURRENT-1]}" "@{(Q)PREFIX}" 2>/dev/null)}")
  candidates=("@{(@)@{(@)@{(@)lines[1,-2]//\\/\\\\}//:/\\:}/$'\t'/:}")
  compset -P 1 '-*='
  case $lines[-1] in
    :0) _files ;;
    :16) _files -/ ;;
    :6) _describe byway candidates -S '' ;;
    *) _describe byway candidates ;;
  esac
}
# As a file on fpath, this script is the function's first call.
if [[ $funcstack[1] == _byway ]]; then _byway "$@"; else compdef _byway byway; fi
`;

const fish = String.raw`# fish completion for byway
function __byway_complete
    set -l words (commandline --cut-at-cursor --current-process --tokenize)
    set -l word (commandline --cut-at-cursor --current-token)
    set -l lines (byway __complete $words[2..] "$word" 2>/dev/null)
    set -l flag (string match --regex -- '^-[^=]*=' "$word")
    set -l value (string replace --regex -- '^-[^=]*=' '' "$word")
    switch "$lines[-1]"
        case :0
            set lines (__fish_complete_path "$value")
        case :16
            set lines (__fish_complete_directories "$value")
        case '*'
            set --erase lines[-1]
    end
    string join \n -- "$flag"$lines
end
complete --command byway --erase
complete --command byway --no-files --arguments '(__byway_complete)'
`;

/** Above, `@{` stands for the shells' dollar and brace, which would end the template's text. */
const expand = (script: string): string => script.replaceAll('@{', '${');

export const SCRIPTS = { bash: expand(bash), zsh: expand(zsh), fish };
