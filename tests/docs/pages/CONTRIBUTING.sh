# The new op's three pieces go into a copy of their files, which must then compile, as must the pass.
root=$(dirname "$(readlink tests)")
cp -r "$root/src" src
sed -i "/^  X(Log1p,/i $(tr -d '\n' <row.inc) \\\\" src/ir/ops.h
sed -i '/case Op::kLog1p: return std::log1p/r meaning.inc' src/interpreter/floats.cc
{
  printf '#include "%s"\n' interpreter/floats.cc kernel/floats.cc kernel/math/logarithm.cc passes/simplify/simplifier.h
  echo "namespace ingot::kernel::math { $(cat lowering.inc) }"
  echo "namespace ingot::passes { $(cat pass.inc) }"
} >all.cc
c++ -std=c++20 -fsyntax-only -I src -I "$root/include" all.cc
