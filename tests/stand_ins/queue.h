// A device's queue, whose work is put off for as long as may be, so that a missing wait shows.
#pragma once
#include <deque>
#include <functional>

class Queue {
public:
    // Returns the work's number, for `finish_through`. A full queue runs its oldest work, as a driver's would.
    size_t add(std::function<void()> work) {
        waiting.push_back(std::move(work));
        if (waiting.size() > MOST_WAITING) finish_through(finished + 1);
        return latest();
    }
    void finish_through(size_t number) {
        while (finished < number) {
            auto work = std::move(waiting.front());
            waiting.pop_front();
            ++finished;
            work();
        }
    }
    void finish() { finish_through(latest()); }
    size_t latest() const { return finished + waiting.size(); }
    bool has_finished(size_t number) const { return finished >= number; }
    bool is_idle() const { return waiting.empty(); }

private:
    static constexpr size_t MOST_WAITING = 1024;
    std::deque<std::function<void()>> waiting;
    size_t finished = 0;
};
