<?php
// Scenarios for the PHP reader. A comment at the end of a line marks it for the tests.
namespace Shop;

function rest()
{
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\nready\n";
    sleep(999); // rest
}

class Cart
{
    private int $passes = 0;

    public function __call($name, $arguments)
    {
        foreach (self::outer() as $item) {
        }
    }

    private static function outer()
    {
        yield from self::middle();
    }

    private static function middle()
    {
        yield from self::inner();
    }

    private static function inner()
    {
        yield 1;
        $prices = [2, 1];
        usort($prices, function ($a, $b) {
            eval('\Shop\größe();');
        });
    }

    public function settle(int $owed)
    {
        while ($owed != 0) { $owed = $owed > 0 ? $owed - 2 : $owed + 2; } // settle
    }

    public function work()
    {
        while (true) {
            $this->passes++;
        }
    }
}

function größe()
{
    if (class_exists('Fiber')) {
        (new \Fiber('Shop\rest'))->start();
    }
    rest();
}

function burn(int $count)
{
    for ($i = 0, $sum = 0; $i < $count; $i++) { $sum = ($sum * 31 + $i) % 65521; } // burn
    return $sum;
}

function sixty() { return burn(60000) + 1; }
function thirty() { return burn(30000) + 1; }
function ten() { return burn(10000) + 1; }

function lock_twice()
{
    $first = fopen('lock', 'c');
    $second = fopen('lock', 'c');
    flock($first, LOCK_EX);
    flock($second, LOCK_EX); // lock
}

function read_header()
{
    $socket = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0)[0];
    for ($header = ''; strlen($header) < 8; ) { $header .= fread($socket, 8); } // header
}

function await_flag()
{
    while (!file_exists('flag')) { usleep(50000); } // flag
}

$scenario = $argv[1] ?? $_GET['scenario'];
if ($scenario == 'sleeper') {
    (new Cart)->total();
}
echo "ready\n";
while ($scenario == 'split') {
    $sum = sixty() + thirty() + ten();
}
match ($scenario) {
    'spin' => (new Cart)->settle(7),
    'work' => (new Cart)->work(),
    'lock' => lock_twice(),
    'header' => read_header(),
    'flag' => await_flag(),
    'brief' => usleep(100000),
};
