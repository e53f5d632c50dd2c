{-# OPTIONS_GHC -O #-}

-- | What the programs do around their loops: signals, links, rates and totals.
module Run (Run, group, runWith, runQuietly, reportBacklogs, turns, pollsPerTurn) where

import Control.Concurrent (threadDelay)
import Control.Exception
import Control.Monad
import Data.ByteString qualified as Bytes
import Data.Char (ord)
import Data.IORef
import Data.List (intercalate)
import Data.Maybe (isJust, isNothing)
import GHC.Clock (getMonotonicTime)
import Numeric (showFFloat, showHex)
import Options
import Ringway
import System.Exit (exitFailure)
import System.IO
import System.IO.Error (catchIOError)
import System.Mem (performMajorGC)
import System.Posix.IO (OpenMode (ReadWrite), closeFd, defaultFileFlags, openFd, stdError)
import System.Posix.Signals

data Run = Run
  { options :: Options,
    group :: Group,
    isInterrupted :: IORef Bool,
    -- | When the loop began and ended.
    times :: IORef (Double, Double),
    backlogs :: IORef [IO Int]
  }

-- | How often a loop polls between two looks at the clock.
pollsPerTurn :: Int
pollsPerTurn = 64

-- | A closed standard error is no reason to stop.
say :: String -> IO ()
say line = hPutStrLn stderr line `catchIOError` const (pure ())

-- | Opens the ports, runs the body once their links are up, and prints the totals.
runWith :: Program -> Options -> (Run -> IO ()) -> IO ()
runWith = running say

-- | The same, but it prints nothing for people except an error.
runQuietly :: Program -> Options -> (Run -> IO ()) -> IO ()
runQuietly = running mempty

-- | A card's file would get the number of a closed one, and be printed to.
fillStandardStreams :: IO ()
fillStandardStreams = do
  spare <- openFd "/dev/null" ReadWrite defaultFileFlags
  if spare <= stdError then fillStandardStreams else closeFd spare

running :: (String -> IO ()) -> Program -> Options -> (Run -> IO ()) -> IO ()
running tell program options body = do
  fillStandardStreams
  isInterrupted <- newIORef False
  forM_ [sigINT, sigTERM, sigHUP] $ \signal -> installHandler signal (Catch (writeIORef isInterrupted True)) Nothing
  opened <- newIORef Nothing
  outcome <- try . withGroup config (names options) $ \group -> do
    run <- Run options group isInterrupted <$> newIORef (0, 0) <*> newIORef []
    writeIORef opened (Just run)
    areUp <- getMonotonicTime >>= awaitLinks run . (+ 15)
    when areUp $ do
      settleHeap
      tell "running"
      began <- getMonotonicTime
      body run `finally` (getMonotonicTime >>= writeIORef (times run) . (began,))
  printed <- try (readIORef opened >>= mapM_ (printTotals tell))
  either (\failure -> say ("error: " <> displayException @Failure failure) >> exitFailure) pure (outcome >> printed)
  where
    config = defaultConfig {sysfs = usesSysfs options, transmitOnly = program == Generate}

-- | Writes to the heap's free blocks, which the collector would otherwise fault in under traffic, and
-- then collects what start-up left behind, which would lengthen a pause.
settleHeap :: IO ()
settleHeap = do
  filler <- forM [1 .. 1024] $ \number -> evaluate (Bytes.replicate 4000 (toEnum (number `mod` 256)))
  _ <- evaluate (length filler)
  performMajorGC

-- | False if a signal came first.
awaitLinks :: Run -> Double -> IO Bool
awaitLinks run deadline = do
  down <- filterM (fmap isNothing . linkSpeed) (ports (group run))
  mustStop <- readIORef (isInterrupted run)
  now <- getMonotonicTime
  case down of
    _ | mustStop -> pure False
    [] -> pure True
    port : _
      | now > deadline ->
          throwIO
            ( Failure
                Card
                (portName port <> " has no link after 15 s")
                "check its module, its cable and the other end"
            )
      | otherwise -> threadDelay 20000 >> awaitLinks run deadline

-- | For each port, how to ask for the frames that came from it and were not sent.
reportBacklogs :: Run -> [IO Int] -> IO ()
reportBacklogs = writeIORef . backlogs

-- | Takes turns until the count, the duration or a signal ends the run. A turn is told how many
-- frames have moved so far, and gives the new total.
turns :: Run -> (Int -> IO Int) -> IO ()
turns run turn = do
  began <- getMonotonicTime
  watch <- newWatch (ports (group run)) began
  let !end = maybe (1 / 0) (began +) (duration (options run))
      go !total !nextWatch = do
        now <- getMonotonicTime
        mustStop <- readIORef (isInterrupted run)
        unless (mustStop || now >= end || total >= frameLimit (options run)) $
          if now >= nextWatch
            then watch now >> go total (now + 0.1)
            else do
              new <- turn total
              when (new == total) relax
              go new nextWatch
  go 0 began
{-# INLINE turns #-}

-- | Gives an action that reports links that change, and the rates once a second.
newWatch :: [Port] -> Double -> IO (Double -> IO ())
newWatch watched began = fmap (\watches now -> mapM_ ($ now) watches) . forM watched $ \port -> do
  wasUp <- newIORef True
  previous <- counters port >>= newIORef . (began,)
  pure $ \now -> do
    isUp <- isJust <$> linkSpeed port
    hasChanged <- atomicModifyIORef' wasUp (\old -> (isUp, old /= isUp))
    when hasChanged $ say (portName port <> ": the link is " <> if isUp then "up" else "down")
    (since, old) <- readIORef previous
    when (now >= since + 1) $ do
      new <- counters port
      let rate count = megapackets (fromIntegral (count new - count old) / (now - since))
      say (portName port <> "  rx " <> rate rxPackets <> "  tx " <> rate txPackets)
      writeIORef previous (now, new)

-- | Three decimals. 'showFFloat' would hold up the loop with arithmetic on big integers.
megapackets :: Double -> String
megapackets perSecond = show whole <> "." <> drop 1 (show (1000 + thousandths)) <> " Mpps"
  where
    (whole, thousandths) = (round (perSecond / 1000) :: Int) `quotRem` 1000

printTotals :: (String -> IO ()) -> Run -> IO ()
printTotals tell run = do
  (began, ended) <- readIORef (times run)
  unsent <- readIORef (backlogs run) >>= sequence
  entries <- zipWithM (summarise tell) (ports (group run)) (unsent <> repeat 0)
  when (printsJson (options run)) . handle unwritable $ do
    putStrLn (object [("seconds", showFFloat (Just 6) (ended - began) ""), ("ports", "[" <> intercalate "," entries <> "]")])
    hFlush stdout
  where
    unwritable (problem :: IOException) =
      throwIO
        ( Failure
            Host
            ("cannot write the totals: " <> show problem)
            "give standard output room"
        )

-- | Prints a port's line for people, and gives its JSON.
summarise :: (String -> IO ()) -> Port -> Int -> IO String
summarise tell port unsent = do
  total <- counters port
  let causes =
        [ ("missed", missed),
          ("too_long", tooLong),
          ("damaged", damaged),
          ("device_fault", deviceFault),
          ("stopped", (+ unsent) . stopped)
        ]
      drops = object [(name, show (count total)) | (name, count) <- causes, count total > 0]
      counts =
        [ ("rx_packets", rxPackets),
          ("rx_bytes", rxBytes),
          ("tx_packets", txPackets),
          ("tx_bytes", txBytes),
          ("forwarded", subtract unsent . rxPackets),
          ("generated", const 0)
        ]
  tell (portName port <> ": received " <> show (rxPackets total) <> ", sent " <> show (txPackets total) <> ", dropped " <> drops)
  pure
    ( object
        ( [("name", string (portName port))]
            <> [(name, show (count total)) | (name, count) <- counts]
            <> [("drops", drops)]
        )
    )

object :: [(String, String)] -> String
object members = "{" <> intercalate "," [string name <> ":" <> value | (name, value) <- members] <> "}"

string :: String -> String
string text = "\"" <> concatMap escape text <> "\""
  where
    escape char
      | char < ' ' || char `elem` "\"\\" = "\\u" <> drop 1 (showHex (0x10000 + ord char) "")
      | otherwise = [char]
