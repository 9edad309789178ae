# On a free port instead of the page's.
test -x build/ingot-serve || exit 0
coproc bash -c "$(sed 's/:7800/:0/' serve.sh)"
read -r _ _ address <&"${COPROC[0]}"
sed -i "s/127.0.0.1:7800/$address/" use.sh connect.inc
{
  echo '#include <ingot/ingot.h>'
  echo 'int main() {'
  cat connect.inc
  echo 'return client->TransferToServer(ingot::Literal::R0(1.0F)).ok() ? 0 : 1; }'
} >connect.cc
c++ -std=c++20 connect.cc $(pkg-config --cflags --libs ingot) -o my_program
. ./use.sh
