#include <bloomery/filter.hpp>
#include <fstream>
#include <iostream>

using bloomery::filter::Filter;

int main() {
  Filter users{{.capacity = 1'000'000, .error_rate = 0.001}};
  users.add("alice");
  std::ofstream out{"users.bloomery", std::ios::binary};
  users.write(out);

  std::ifstream in{"users.bloomery", std::ios::binary};
  const Filter copy = Filter::read(in);
  std::cout << copy.check("alice") << ' ' << copy.check("bob") << '\n';
}
