# Scenarios for the Perl reader. A comment at the end of a line marks it for the tests.
use strict;
use warnings;
use Config;
use Fcntl ':flock';
use List::Util 'first';
$| = 1;

sub rest {
    my @calls;
    for (my $i = 0; my @call = caller $i; $i++) {
        push @calls, "call $call[3] $call[2] $call[1]\n";
    }
    print @calls, "ready\n";
    sleep 999; # rest
}

package Shop::Tied {
    sub TIESCALAR { bless [] }
    sub FETCH {
        if (@_) {
            main::rest();
        }
    }
}

sub compare {
    my $callback = sub {
        eval {
            tie my $tied, 'Shop::Tied';
            eval 'my $copy = $tied';
        };
    };
    first { $callback->() } 1;
}

sub sleeper {
    my @sorted = sort {
        my @inner = sort compare 1, 2;
    } 1, 2;
}

sub in_thread {
    require threads;
    threads->create(\&rest)->join; # join
}

sub burn {
    my ($count, $sum) = (shift, 0);
    for my $i (1 .. $count) { $sum = ($sum * 31 + $i) % 65521 } # burn
}

sub sixty { burn(18000) }
sub thirty { burn(9000) }
sub ten { burn(3000) }

sub shares {
    while (1) { sixty(); thirty(); ten() }
}

sub spin {
    my $owed = 7;
    while ($owed != 0) { $owed += $owed > 0 ? -2 : 2 } # spin
}

sub lock_twice {
    open my $first, '>', 'lock' or die;
    open my $second, '>', 'lock' or die;
    flock $first, LOCK_EX;
    flock $second, LOCK_EX; # lock
}

sub lock_shared {
    require threads;
    require threads::shared;
    my $stock;
    &threads::shared::share(\$stock);
    lock $stock;
    threads->create(sub { lock $stock })->join; # shared
}

sub idle {
    sleep 1 while 1;
}

print "ready\n" unless $ARGV[0] =~ /sleeper|in_thread/;
main->can($ARGV[0])->();
