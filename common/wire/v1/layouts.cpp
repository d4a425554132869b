// The structs of version 1, by the names that they had then.
#include <array>
#include <functional>
#include <initializer_list>
#include <utility>

#include "common/wire/v1/shape.hpp"

namespace bloomery::v1 {
namespace {

using Kind = Shape::Kind;
using Parts = std::initializer_list<std::reference_wrapper<const Shape>>;

Shape run_of(std::size_t width) { return {Kind::run, width}; }
Shape list(const Shape& item) { return {Kind::list, 0, {item}}; }
Shape optional(const Shape& held) { return {Kind::optional, 0, {held}}; }
Shape embedded(const Shape& held) { return {Kind::embedded, 0, {held}}; }

template <class... Shapes>
Shape record(const Shapes&... members) {
  const Parts parts{members...};
  return {Kind::record, 0, {parts.begin(), parts.end()}};
}

template <class... Shapes>
Shape variant(const Shapes&... alternatives) {
  return {Kind::variant, 0, record(alternatives...).parts};
}

Shape exact(Shape shape) {
  shape.exact = true;
  return shape;
}

struct Common {
  Shape u8{Kind::integer, 1};
  Shape u32{Kind::integer, 4};
  Shape u64{Kind::integer, 8};
  Shape time = u64;
  Shape flag{Kind::boolean, 1};
  Shape real{Kind::real, 8};
  Shape text = run_of(1);
  Shape u64s = run_of(8);
  Shape nothing = record();

  Shape error = record(u8, text);
  Shape position = record(u64, u64);
  Shape request_id = record(u64, u64);
  Shape ticket = record(request_id, time, flag);
  Shape shard_record = record(u64, u64, u64, u64s);
  Shape claimant = record(u32, u64);

  Shape goal = record(u64, real, flag, u32, u32, u8, u32);
  Shape geometry = record(u64, u64, u32, u8);
  Shape layer = record(geometry, u64, u64, u64);
  Shape page_id = record(u32, u32);
  Shape piece = record(u32, list(layer), list(record(page_id, text)));
  Shape expiry = record(time, time, time);
  Shape descriptor = record(text, u64, u32, goal, u64, u32, geometry, optional(expiry));
  Shape filter_ref = record(u64, u32);
  Shape partition_id = record(u64, u32);
  Shape key_batch = record(filter_ref, list(record(u32, u32)), u64s, u8);
};

struct Calls : Common {
  Shape with_keys = record(key_batch);
  Shape lookup = record(text);
  Shape list_names = record(text, text, u32);
  Shape measure = record(filter_ref);
  Shape create = record(descriptor);
  Shape drop = record(text, optional(u64s));
  Shape make_partitions = record(descriptor, u32, position);
  Shape remove_partitions = record(u64, u32, position);
  Shape read_piece = record(filter_ref, u32, page_id, u32);
  Shape load_piece = record(filter_ref, piece);
  Shape begin_import = record(descriptor, flag);
  Shape keep_importing = record(text, u64);
  Shape end_import = record(text, u64, flag);
  Shape replace = record(text, text, optional(descriptor), optional(u64s), flag);
  Shape claim_name = record(text, filter_ref, claimant, position, optional(time));
  Shape release_name = record(text, flag, claimant, position);
  Shape raise_generation = record(filter_ref, u32, position);
  Shape set_expiry = record(text, record(optional(time), flag, flag, flag, flag), time);
  Shape scan = record(u64, u32);
  Shape with_piece = record(load_piece);
  Shape request = variant(/* ping */ nothing, /* check */ with_keys, /* add */ with_keys, lookup, list_names,
                          measure, create, drop, make_partitions, remove_partitions, /* digest */ nothing,
                          /* inspect */ nothing, read_piece, load_piece, begin_import, keep_importing,
                          end_import, replace, claim_name, release_name, raise_generation, set_expiry, scan,
                          /* remove */ with_keys, /* gauge */ with_piece, /* unite */ with_piece);

  Shape answers = record(run_of(1), optional(error));
  Shape filters = record(list(descriptor));
  Shape measurement = record(u32, u64, u64, real, u32, u64);
  Shape created = record(descriptor, flag);
  Shape digested = record(u64, u64);
  Shape report = record(shard_record, u8, position, u64, u64, digested, text);
  Shape not_leader = record(shard_record);
  Shape cut = record(piece, optional(page_id));
  Shape names = record(list(text), u64);
  Shape gain = record(list(layer), u64s);
  Shape response = variant(error, /* success */ nothing, answers, filters, measurement, created, digested,
                           report, /* no partition */ nothing, not_leader, /* busy */ nothing,
                           /* expired */ nothing, cut, names, gain);

  Shape call = exact(record(u64, u32, ticket, request));
  Shape reply = record(u64, optional(time), response);
};

struct Log : Calls {
  [[nodiscard]] Shape ticketed(const Shape& write) const { return record(ticket, write); }

  Shape grow = record(list(record(partition_id, u32, list(geometry), u64)));
  Shape conclude = record(text, u64, optional(error));
  Shape expire = record(text);
  Shape rotate = record(list(partition_id));
  Shape command =
      variant(/* pass */ nothing, /* add */ ticketed(key_batch), grow, /* create */ ticketed(descriptor),
              ticketed(drop), conclude, make_partitions, remove_partitions, /* digest */ nothing, load_piece,
              ticketed(begin_import), ticketed(end_import), ticketed(replace), claim_name, release_name,
              raise_generation, ticketed(set_expiry), expire, /* remove */ ticketed(key_batch), rotate,
              /* unite */ ticketed(load_piece));
  Shape reservation = record(u64, u64);
  Shape entries = list(exact(record(position, time, reservation, command)));
  Shape log_meta = record(shard_record, flag, u64, position, u64);
};

struct Messages : Log {
  Shape condition = record(flag, optional(record(u64, u64)));
  Shape append = record(position, entries, u64, u64, time, u32, u64, u64, flag, flag);
  Shape appended = record(u64, time, u32, u64, optional(u64), u8, condition);
  Shape canvass = record(u64);
  Shape opinion = record(u64, flag);
  Shape prepare = record(position);
  Shape promise = record(u8, position, position, entries);
  Shape chunk = record(u64, u64, u32, list(record(text, text)), flag);
  Shape chunk_stored = record(u64, u32, flag);
  Shape reserve = record(reservation);
  Shape reserved = record(u64, optional(u64), flag);
  Shape message = variant(append, appended, canvass, opinion, prepare, promise, /* take over */ nothing,
                          /* outdated */ nothing, chunk, chunk_stored, reserve, reserved);
  Shape envelope = record(u32, u64, shard_record, message);
};

struct Layouts : Messages {
  [[nodiscard]] Shape replies(const Shape& held) const {
    return list(record(request_id, record(time, held)));
  }

  Shape intent = record(u64, u8, ticket, optional(error), optional(descriptor), text, claimant);
  Shape page_ref = record(page_id, flag, u64);

  // In the order of Layout.
  std::array<Shape, 13> all{
      record(u64, u64, text, text, text),
      variant(call, reply, envelope),
      record(u8, u64, u64, u32, u32),
      u64,
      record(u64, u64, record(u64, u8, u64)),
      list(record(u32, record(log_meta, entries))),
      entries,
      log_meta,
      record(descriptor, optional(intent)),
      record(partition_id, record(u64, u64, u64), u32, goal, list(layer), list(page_ref), optional(time),
             u64),
      record(u64, position, time, u64, list(record(u32, position)), u64, u32, u64, u64),
      replies(embedded(response)),
      replies(text),
  };
};

}  // namespace

const Shape& shape_of(Layout layout) {
  static const auto all = Layouts{}.all;
  return all.at(static_cast<std::size_t>(layout));
}

}  // namespace bloomery::v1
