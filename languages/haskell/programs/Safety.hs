{-# LANGUAGE Safe #-}

-- | Receives a frame and sends it back, with the mistake that bench/safety names. To try one that
-- stands in comments, it removes their marks.
module Main (main) where

import Control.Monad (forM_, void, when)
import Ringway
import System.Environment (getArgs)

main :: IO ()
main = do
  [name, mistake] <- getArgs
  withGroup defaultConfig [name] $ \group -> do
    batch <- newBatch group
    forM_ (ports group) $ \port -> reflect mistake port batch

reflect :: String -> Port -> Batch -> IO ()
reflect mistake port batch = do
  receiveOne port batch
  size <- foldFrames batch 0 (\_ frame -> pure (frameLength frame))
  let offset = if mistake == "out-of-bounds" then size else size - 1
  byte <- foldFrames batch 0 (\_ frame -> writeByte frame offset 0xEE >> readByte frame offset)
  putStrLn ("byte " ++ show byte)
  when (mistake == "overflow") $
    putStrLn (unwords ["sum", show (maxBound :: Int), show (maxBound + size)])
  -- use-after-send: [kept] <- foldFrames batch [] (\_ frame -> pure [frame])
  void (send port batch)
  -- use-after-send: receiveOne port batch
  -- use-after-send: stale <- foldFrames batch 0 (\_ _ -> writeByte kept 0 0xEE >> readByte kept 0)
  -- use-after-send: putStrLn ("stale " ++ show stale)
  discard batch

receiveOne :: Port -> Batch -> IO ()
receiveOne port batch = do
  count <- receive port batch 1
  when (count == 0) $ linkSpeed port >> receiveOne port batch
