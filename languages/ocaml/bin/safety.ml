(* Receives a frame and sends it back, with the mistake that bench/safety names. *)

open Ringway

let () =
  let mistake = Sys.argv.(2) in
  with_ports [ Sys.argv.(1) ] @@ fun context ->
  let port = List.hd (ports context) and batch = Batch.create context in
  while Port.receive port batch ~limit:1 = 0 do
    ignore (Port.check port)
  done;
  let frame = Batch.get batch 0 in
  let length = Frame.length batch frame in
  let offset = if mistake = "out-of-bounds" then length else length - 1 in
  Frame.set_uint8 batch frame offset 0xEE;
  Printf.printf "byte %d\n" (Frame.get_uint8 batch frame offset);
  if mistake = "overflow" then Printf.printf "sum %d %d\n" max_int (max_int + length);
  ignore (Port.send port batch);
  if mistake = "use-after-send" then (
    Frame.set_uint8 batch frame 0 0xEE;
    Printf.printf "stale %d\n" (Frame.get_uint8 batch frame 0))
