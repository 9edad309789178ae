#compdef ingot
# Completion of ingot's commands, options and their values, for zsh.
_ingot() {
  local -a found
  found=(${(f)"$(${~words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then
    found=(${${found%$'\t'}/$'\t'/:})
    _describe ingot found
  else
    _files
  fi
}
if [[ $funcstack[1] == _ingot ]]; then _ingot "$@"; else compdef _ingot ingot; fi
