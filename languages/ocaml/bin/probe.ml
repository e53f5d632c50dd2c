(* Runs the driver's own register accessors for docs/conformance.md. *)

module Card = Ringway__Card
module Pci = Ringway__Pci
module Scope = Ringway__Scope

let card_on path : Card.t =
  let scope = Scope.create () and size = 4096 in
  let file = Scope.open_file scope path in
  let bar = Pci.Mapped (Scope.map_registers scope file ~offset:0 ~size) in
  {
    name = path;
    config = Pci.file_calls ~name:path file ~offset:0 ~size:0;
    bar;
    doorbells = None;
    share = ignore;
  }

let turns card count =
  let doorbell = Pci.doorbell card 0x14 and sum = ref 0 in
  for _ = 1 to count do
    if Card.has card 0x00 0x100 then incr sum;
    ignore (Card.read card 0x04);
    sum := !sum + Card.read card 0x08;
    sum := !sum + Card.read card 0x08;
    Card.write card 0x0C 1;
    Card.write card 0x0C 2;
    Card.set card 0x10 0x100;
    Pci.ring doorbell 3
  done;
  !sum

let () =
  match Sys.argv with
  | [| _; path |] ->
      let card = card_on path in
      In_channel.fold_lines
        (fun () line -> Printf.printf "%d\n%!" (turns card (int_of_string line)))
        () stdin
  | _ ->
      prerr_endline "usage: probe FILE";
      exit 2
