cat >gather.cc <<'END'
#include <ingot/ingot.h>
int main() {
  using namespace ingot;
  Client* client = ClientLibrary::ClientLibraryOrDie();
  ComputationBuilder b(client, "rows");
  const int64 d = 2;
  auto table = b.ConstantR2<int32>({{1, 2}, {3, 4}, {5, 6}});
  auto indices = b.ConstantR1<int32>({2, 0});
#include "gather.inc"
  auto rows = client->ExecuteAndTransfer(*b.Build().ConsumeValueOrDie(), {}).ConsumeValueOrDie();
  if (rows->Get<int32>({0, 1}) != 6 || rows->Get<int32>({1, 0}) != 1) return 1;
#include "dense.inc"
  auto layer = client->ExecuteAndTransfer(*b.Build().ConsumeValueOrDie(), {}).ConsumeValueOrDie();
  return layer->Get<float>({0, 1}) == 1 && layer->Get<float>({1, 0}) == 13 && layer->Get<float>({1, 1}) == 0 ? 0 : 2;
}
END
c++ -std=c++20 gather.cc $(pkg-config --cflags --libs ingot) && ./a.out
